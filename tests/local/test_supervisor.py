from bee.local.supervisor import LOG_LIMIT, trim_log


def test_the_log_stays_bounded_while_a_process_appends_to_it(tmp_path):
    log = tmp_path / "stack.log"
    with log.open("ab", buffering=0) as writer:
        writer.write(b"x" * 2 * LOG_LIMIT + b"older")
        trim_log(log)
        writer.write(b"newer")

    assert log.read_bytes() == b"newer"
    kept = (tmp_path / "stack.log.1").read_bytes()
    assert (len(kept), kept[-5:]) == (LOG_LIMIT, b"older")
