about: |
  LLVIP (Jia et al., ICCV Workshops 2021): aligned 1280x1024 RGB-thermal street scenes, mostly at night.
  github.com/bupt-ai-cz/LLVIP. Non-commercial use only.
classes: [person]
modalities:
  rgb: {files: "visible/{split}/{name}", channels: 3}
  thermal: {files: "infrared/{split}/{name}", channels: 1}
labels: "Annotations/{name}.xml"
splits:
  train: {published: "15,488 in train and test together"}
  test: {published: "15,488 in train and test together"}
video: '^\d\d' # the camera's location
