name: gpu2dra
description: Keep legacy GPU limits out of Kubernetes manifests, and suggest Dynamic Resource Allocation claims instead
branding:
  icon: cpu
  color: green

inputs:
  mode:
    description: >-
      `check` annotates the findings. `review` posts the migration on the pull request, and needs the
      `pull-requests: write` permission. Both fail on an error.
    default: check
  paths:
    description: Files and folders to look at, one a line.
    default: .
  since:
    description: Report only what is new since this git ref, which the checkout must have.
    default: ""
  args:
    description: More arguments, one a line, such as `--kube-version=1.35`.
    default: ""
  sarif-file:
    description: Also write the findings to this file, for code scanning.
    default: ""
  token:
    description: The token with which `review` posts.
    default: ${{ github.token }}
  install:
    description: Set to `false` when gpu2dra is already on PATH.
    default: "true"

runs:
  using: composite
  steps:
    - id: download
      name: Download the release
      if: inputs.install == 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      env:
        REPOSITORY: ${{ github.server_url }}/${{ github.action_repository || github.repository }}
        REF: ${{ github.action_ref }}
      run: |
        status=0
        bash scripts/download "$REPOSITORY" "$REF" "$RUNNER_TEMP/gpu2dra" || status=$?
        case $status in
          0) echo "$RUNNER_TEMP/gpu2dra/bin" >>"$GITHUB_PATH" ;;
          3) echo "missing=true" >>"$GITHUB_OUTPUT" ;;
          *) exit "$status" ;;
        esac

    - id: source
      name: Identify this version
      if: steps.download.outputs.missing == 'true'
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        digest=$(find Cargo.toml Cargo.lock build.rs grammars src -type f | sort | git hash-object --stdin-paths | git hash-object --stdin)
        echo "digest=$digest" >>"$GITHUB_OUTPUT"

    - name: Restore the program
      if: steps.download.outputs.missing == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/gpu2dra
        key: gpu2dra-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - id: build
      name: Build the program
      if: steps.download.outputs.missing == 'true'
      shell: bash
      # Not in the workspace, where a pull request could supply cargo's configuration.
      working-directory: ${{ github.action_path }}
      run: |
        if [[ ! -d $RUNNER_TEMP/gpu2dra/bin ]]; then
          cargo install --locked --path . --root "$RUNNER_TEMP/gpu2dra"
          echo "built=true" >>"$GITHUB_OUTPUT"
        fi
        echo "$RUNNER_TEMP/gpu2dra/bin" >>"$GITHUB_PATH"

    # Saved at once, because a job that fails the check saves no cache at its end.
    - name: Save the program
      if: steps.build.outputs.built == 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/gpu2dra
        key: gpu2dra-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - id: run
      name: Run gpu2dra
      shell: bash
      env:
        MODE: ${{ inputs.mode }}
        PATHS: ${{ inputs.paths }}
        SINCE: ${{ inputs.since }}
        ARGS: ${{ inputs.args }}
        SARIF_FILE: ${{ inputs.sarif-file }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        arguments=()
        [[ -z $SINCE ]] || arguments+=("--since=$SINCE")
        while read -r line; do
          [[ -z $line ]] || arguments+=("$line")
        done <<<"$ARGS"$'\n--\n'"$PATHS"

        [[ -z $SARIF_FILE ]] || gpu2dra --format sarif "${arguments[@]}" >"$SARIF_FILE"
        case $MODE in
          check) gpu2dra --check --format github "${arguments[@]}" ;;
          review) gpu2dra review github --check "${arguments[@]}" ;;
          *) echo "::error::The mode must be check or review." && exit 2 ;;
        esac
