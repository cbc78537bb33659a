gpu2dra:
  image: rust:1.95
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: gpu2dra-$CI_COMMIT_REF_SLUG
  variables:
    GIT_DEPTH: "0"
  cache:
    key: gpu2dra-v0.1.0
    paths: [.gpu2dra]
    when: always
  before_script:
    - export PATH="$PATH:$PWD/.gpu2dra/bin"
    - command -v gpu2dra || cargo install --locked --git https://github.com/OWNER/gpu2dra --tag v0.1.0 --root .gpu2dra
  script:
    - gpu2dra --format gitlab >gl-code-quality-report.json
    - if [ -n "$CI_MERGE_REQUEST_IID" ] && [ -n "$GITLAB_TOKEN" ]; then gpu2dra review gitlab --since "$CI_MERGE_REQUEST_DIFF_BASE_SHA"; fi
    - if [ -n "$CI_MERGE_REQUEST_IID" ]; then gpu2dra --check --since "$CI_MERGE_REQUEST_DIFF_BASE_SHA"; fi
  artifacts:
    when: always
    reports:
      codequality: gl-code-quality-report.json
