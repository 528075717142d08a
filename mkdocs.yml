site_name: pysurvtree
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            line_length: 100
            merge_init_into_class: true
            separate_signature: true
            show_attribute_values: false
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
markdown_extensions:
  - mkdocs-click
  - tables
nav:
  - index.md
  - installation.md
  - choosing.md
  - Worked analyses: [examples/clustered.md, examples/recurrent.md, examples/competing.md, examples/prediction.md]
  - Using it: [input.md, trees.md, groups.md, treatment.md, forests.md, blend.md, curves-and-models.md, checking.md,
               assessment.md, figures.md, reports.md, saving.md, scaling.md]
  - Harder designs: [few-clusters.md, start-stop.md]
  - With R: [validation.md, exporting.md, in-r.md, migration.md]
  - Evidence:
      - methods.md
      - defaults.md
      - Studies:
          - Overview: studies.md
          - studies/true-tree.md
          - studies/tree-size.md
          - studies/group-optimism.md
          - studies/treatment-trees.md
          - studies/molars.md
          - studies/wald-clusters.md
          - studies/composite-test.md
          - studies/forest-accuracy.md
          - studies/blend-accuracy.md
          - studies/variable-selection.md
          - studies/importance-intervals.md
          - studies/assessment-coverage.md
          - studies/audit-verdicts.md
          - studies/fan-2009.md
          - studies/ibrahim-2009.md
          - studies/ishwaran-2014.md
          - studies/mst.md
          - studies/help-pages.md
          - studies/real-data.md
      - benchmarks.md
  - API: [api.md, api/input.md, api/trees.md, api/forests.md, api/blend.md, api/models.md, api/curves.md, api/metrics.md,
          api/assessment.md, api/datasets.md, api/r.md, api/validation.md, api/errors.md]
  - Reference: [commands.md, architecture.md]
