"""From targets and options to a draft for each domain. It touches no server."""

from collections.abc import Sequence

from bee.errors import InvalidInput
from bee.model.draft import Draft
from bee.model.options import Options, Pin
from bee.service.plans import Planner, is_pin_for
from bee.service.targets import read_targets
from bee.settings import Settings


def draft_jobs(
    named: Sequence[str], options: Options, settings: Settings, *, is_local: bool
) -> list[Draft]:
    planner = Planner.of(options, settings, is_local=is_local)
    targets = read_targets(named, options, may_read_files=is_local)
    # A pin that is silently unused would warm the wrong node and report success.
    pins = [Pin.parse(text) for text in options.resolve]
    if pins and not any(is_pin_for(pin, domain) for pin in pins for domain in targets):
        raise InvalidInput(
            f"Option resolve: none names the host and port of {next(iter(targets))}.", "resolve"
        )
    return [
        Draft(
            domain=domain,
            tier=options.tier,
            engine=options.engine,
            lanes=options.concurrency,
            rest=options.cooldown,
            plan=planner.plan(domain, target),
            secrets=planner.secrets(target),
            max_pages=options.max_pages,
            min_warm=options.min_warm,
            deadline=options.deadline,
            webhook=options.webhook,
            pages=target.pages,
            omissions=target.omissions,
            notes=target.notes,
        )
        for domain, target in targets.items()
    ]
