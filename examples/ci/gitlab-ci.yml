gpu2dra:
  image: rust:1.95
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: gpu2dra-$CI_COMMIT_REF_SLUG
  variables:
    GIT_DEPTH: "0"
    GPU2DRA_REPOSITORY: https://github.com/OWNER/gpu2dra
    GPU2DRA_TAG: v0.1.0
  before_script:
    - |
      root=$(mktemp -d) name=gpu2dra-$(uname -m)-unknown-linux-musl
      release=$GPU2DRA_REPOSITORY/releases/download/$GPU2DRA_TAG
      if curl --fail --silent --show-error --location --retry 3 --output-dir "$root" --remote-name-all \
        "$release/SHA256SUMS" "$release/$name.tar.gz"; then
        (cd "$root" && sha256sum --check --ignore-missing SHA256SUMS && tar -xzf "$name.tar.gz" --strip-components=1) || exit 1
      else
        cargo install --locked --git "$GPU2DRA_REPOSITORY" --tag "$GPU2DRA_TAG" --root "$root"
      fi
      export PATH="$root/bin:$PATH"
  script:
    - gpu2dra --format gitlab >gl-code-quality-report.json
    - if [ -n "$CI_MERGE_REQUEST_IID" ] && [ -n "$GITLAB_TOKEN" ]; then gpu2dra review gitlab --since "$CI_MERGE_REQUEST_DIFF_BASE_SHA"; fi
    - if [ -n "$CI_MERGE_REQUEST_IID" ]; then gpu2dra --check --since "$CI_MERGE_REQUEST_DIFF_BASE_SHA"; fi
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json
