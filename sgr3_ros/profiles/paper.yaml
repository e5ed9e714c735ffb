# The method as published (arXiv 2603.04614), with no shortcut or clean-up of this project's. What
# the paper leaves open is as in its authors' later code. This file is frozen.
keyframes:
  encoder: colqwen
  model: vidore/colqwen2.5-v0.2  # Its backbone is under the Qwen Research licence.
  threshold: 0.5
  prompt_rows: true
  max_tokens: 768
  min_motion: 0
  drop_unusable: false
  shortlist: 0
  buffer: 0
  readmit_s: 0
  max_side_px: 0
  jpeg_quality: 95
windows:
  cut: raw
  size: 6
  stride: 4
  wait_s: 30
retrieval:
  model: google/siglip2-base-patch16-224
  exact: true
  grid: 4x6
  vote: weighted
  choose: best_scene
  temperature: 0.1
  neighbours: 10
  reference_frames: 5
generation:
  generator: vlm
  known: whole_graph
  in_flight: 1
vlm:
  url: http://127.0.0.1:8000/v1
  model: Qwen/Qwen3-VL-32B-Instruct
  temperature: 0
  loop_guard: false
  timeout_s: 600
  image_tokens: 16384
  reply_tokens: 8192
  max_objects: 60
  max_relations: 200
  max_boxes: 6
  max_references: 0
  open_labels: false
  open_predicates: false
  all_predicates: true
  # Enough for the paper's object R@10 and predicate R@3.
  label_alternatives: 9
  predicate_alternatives: 2
fusion:
  merge: model_ids
geometry:
  estimate: false
runtime:
  backend: torch
