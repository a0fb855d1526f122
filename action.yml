name: Bee deploy gate
description: Warm a site's cache, and fail the step unless it is proven warm.

inputs:
  target:
    description: Sites, sitemaps, pages or files of URLs, one on each line.
    required: true
  min-warm:
    description: The percentage that must be proven warm.
    default: "95"
  deadline:
    description: Seconds after which the job ends. Empty for no limit.
    default: "600"
  expect:
    description: Texts that each HTML page must contain, one on each line.
  refresh-header:
    description: "Headers that make the cache fetch anew: 'Name: value' or @FILE on each line."
    default: none
  header:
    description: "Headers for every request to the site: 'Name: value' or @FILE on each line."
    default: none
  purge:
    description: Purge each page just before warming it. One of http, cloudflare and fastly.
  args:
    description: Other options of `bee warm`, quoted as for a shell. Nothing is expanded.

outputs:
  job-id:
    description: The job's id. With several domains, one on each line.
    value: ${{ steps.gate.outputs.job-id }}
  warm-percent:
    description: The percentage proven warm. With several domains, the lowest.
    value: ${{ steps.gate.outputs.warm-percent }}
  report:
    description: The path of the HTML report. With several domains, one on each line.
    value: ${{ steps.gate.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install Bee
      id: install
      shell: bash
      run: |
        fail() {
          printf '### Bee could not be installed\n\n%s\n' "$1" >> "$GITHUB_STEP_SUMMARY"
          echo "::error title=Bee::$1"
          exit 1
        }
        python3 -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
          fail 'Bee needs Python 3.11 or newer as python3: run actions/setup-python first.'
        venv=$(mktemp -d "$RUNNER_TEMP/bee-venv-XXXXXX")
        python3 -I -m venv "$venv" ||
          fail 'python3 cannot make a virtual environment: run actions/setup-python first.'
        "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check \
          --constraint "$GITHUB_ACTION_PATH/requirements.lock" "$GITHUB_ACTION_PATH" ||
          fail 'pip failed: the log of this step says why.'
        echo "venv=$venv" >> "$GITHUB_OUTPUT"
        echo "user=$(id -u)" >> "$GITHUB_OUTPUT"

    # A hosted runner has no Redis, so Bee downloads one. A cache saves that on the next run.
    - name: Restore the servers
      id: restore
      if: env.BEE_DATABASE_URL == ''
      uses: actions/cache/restore@v4
      with:
        path: |
          ~/.cache/bee/programs
          /var/lib/bee/programs
        key: bee-programs-1-${{ runner.os }}-${{ runner.arch }}-${{ steps.install.outputs.user }}

    - name: Run the gate
      id: gate
      shell: bash
      env:
        INPUT_TARGET: ${{ inputs.target }}
        INPUT_MIN_WARM: ${{ inputs.min-warm }}
        INPUT_DEADLINE: ${{ inputs.deadline }}
        INPUT_EXPECT: ${{ inputs.expect }}
        INPUT_REFRESH_HEADER: ${{ inputs.refresh-header }}
        INPUT_HEADER: ${{ inputs.header }}
        INPUT_PURGE: ${{ inputs.purge }}
        INPUT_ARGS: ${{ inputs.args }}
        VENV: ${{ steps.install.outputs.venv }}
      # A runner signals only the process that it started, so the script takes the shell's place.
      run: exec "$VENV/bin/python" -I "$GITHUB_ACTION_PATH/scripts/github_action.py"

    # Also after a missed gate. A job's id shows that the downloads were whole.
    - name: Save the servers
      id: save
      if: >-
        !cancelled() && steps.restore.outputs.cache-primary-key
        && steps.restore.outputs.cache-hit != 'true' && steps.gate.outputs.job-id
      uses: actions/cache/save@v4
      with:
        path: |
          ~/.cache/bee/programs
          /var/lib/bee/programs
        key: ${{ steps.restore.outputs.cache-primary-key }}
