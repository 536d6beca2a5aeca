site_name: playalong
use_directory_urls: false # so that site/index.html opens from the disk
strict: true
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }
hooks: [tools/site_hooks.py]
theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]
markdown_extensions:
  - tables
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences:
      custom_fences: [{ name: math, class: math }]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: { warnings: false }
            docstring_section_style: list
            heading_level: 3
            members: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - Home: index.md
  - Install: install.md
  - Tutorials:
      - tutorials/1-reward-from-videos.md
      - tutorials/2-actions-from-a-clip.md
      - tutorials/3-gait-from-a-video.md
  - How-to guides:
      - guides/agents.md
      - guides/robots.md
      - guides/actions.md
      - guides/routes.md
      - guides/wrappers.md
      - guides/featurizers.md
      - guides/baselines.md
      - guides/sweeps.md
      - guides/extending.md
      - guides/videos.md
      - guides/recording.md
  - The method:
      - method/index.md
      - method/following.md
      - method/agents.md
      - method/states.md
      - method/featurizers.md
      - method/baselines.md
  - Benchmarks: benchmarks.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/environments.md
      - reference/results.md
      - reference/formats.md
      - reference/glossary.md
      - changelog.md
      - contributing.md
