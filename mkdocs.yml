# `make docs` builds this with Zensical. The site asks nothing of the network.
site_name: gapmend
site_dir: site
theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
extra:
  generator: false
  polyfills: [assets/iframe-worker.js]  # or the offline plugin would fetch one
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 3}
plugins:
  - search
  - offline
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            # A method's settings are pydantic fields, which are in no signature.
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - start.md
  - review.md
  - Trust:
      - trust.md
      - findings.md
      - site.md
      - triggers.md
      - figures.md
      - report.md
  - Your data:
      - files.md
      - times.md
      - loggers.md
      - formats.md
      - scale.md
      - live.md
  - Methods:
      - methods.md
      - evaluating.md
      - models.md
      - tensor.md
      - networks.md
      - benchmarks.md
      - studies.md
  - Reference:
      - python.md
      - api.md
      - api-methods.md
      - api-simulation.md
      - glossary.md
      - architecture.md
