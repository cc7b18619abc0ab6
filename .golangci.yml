version: "2"
run:
  build-tags: [containers_image_openpgp, exclude_graphdriver_btrfs]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  exclusions:
    presets:
      # A write's Close is checked; this spares the deferred Close of a read.
      - std-error-handling
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
