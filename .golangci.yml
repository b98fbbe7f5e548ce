version: "2"

run:
  timeout: 30m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - misspell
    - nolintlint
    - unconvert
  settings:
    depguard:
      rules:
        # Patched Argo CD imports pkg/, and other programs can use it without Argo CD.
        library:
          files: ["**/pkg/**"]
          deny:
            - pkg: github.com/argoproj
              desc: pkg/ imports nothing of Argo CD or gitops-engine

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
