"""Finds and names the objects of one picture.

Three sources propose boxes. DETR is good at COCO's classes, and gives anything else a COCO name.
OWL-ViT finds any word, but not what runs out of the picture. The label map finds surfaces and rows
of cabinets, but not small things. What was tried in their place, and why it is not used:

- No OWL-ViT: on the tuning rooms, average precision on what COCO lacks falls from 0.76 to 0.41.
- No DETR: OWL-ViT alone is clearly worse on COCO's classes.
- Detectors at 512 pixels, not 640: a quarter fewer of COCO's objects are found.
- OWL-ViT at its native 768 pixels: a little better, at twice the cost.
- SigLIP2's attention head over clusters of patches: it attends to the most striking patch, so walls
  and floors take the furniture's names.
- Refitting every weight on real photos: average precision rises by only 0.01 to 0.04.
- Milder suppression: 0.02 of recall costs 0.05 of precision.
"""
