version: "2"
run:
  build-tags: [containers_image_openpgp, exclude_graphdriver_btrfs, device, owndisk]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    rules:
      # A struct tag cannot span lines.
      - linters: [lll]
        source: '`json:".*doc:"'
    presets:
      # A write's Close is checked; this spares the deferred Close of a read.
      - std-error-handling
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
