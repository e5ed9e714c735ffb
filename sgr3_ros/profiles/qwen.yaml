# A GPU workstation: ColQwen key frames, and Qwen3-VL with an open vocabulary. `sgr3 serve` starts
# the server.
keyframes:
  encoder: colqwen
  # Its backbone is Apache-2.0. That of ColQwen2.5 is for research only.
  model: vidore/colqwen2-v1.0
  # A starting point, not a measurement: check it on your own footage with `sgr3 calibrate`.
  threshold: 0.6
  shortlist: 0
  buffer: 2000
windows:
  size: 4
  wait_s: 4
generation:
  generator: vlm
  in_flight: 4
vlm:
  url: http://127.0.0.1:8000/v1
