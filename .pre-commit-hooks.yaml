# No hook takes file names: a chart, an overlay or a quota is judged with the files around it.
- id: gpu2dra
  name: gpu2dra
  description: Fail on legacy GPU limits and on faults in DRA claims.
  entry: gpu2dra --check
  language: python
  files: &sources (\.(ya?ml|json|tpl|gotmpl|[cm]?ts)|(^|/)(Kustomization|gpu2dra\.toml))$
  pass_filenames: false

- id: gpu2dra-write
  name: gpu2dra --write
  description: Rewrite legacy GPU limits as DRA claims.
  entry: gpu2dra --write
  language: python
  files: *sources
  pass_filenames: false

- id: gpu2dra-system
  name: gpu2dra
  description: Like gpu2dra, with the program that is on PATH.
  entry: gpu2dra --check
  language: system
  files: *sources
  pass_filenames: false

- id: gpu2dra-write-system
  name: gpu2dra --write
  description: Like gpu2dra-write, with the program that is on PATH.
  entry: gpu2dra --write
  language: system
  files: *sources
  pass_filenames: false

- id: gpu2dra-source
  name: gpu2dra
  description: Like gpu2dra, built with cargo, for a revision that is no release.
  entry: gpu2dra --check
  language: rust
  files: *sources
  pass_filenames: false
