about: |
  M3FD (Liu et al., TarDAL, CVPR 2022): aligned RGB-thermal road scenes, mostly 1024x768, from M3FD_Detection.zip at
  github.com/JinyuanLiu-CV/TarDAL. That archive has no splits, so ours do not compare with published scores.
classes: [People, Car, Bus, Motorcycle, Lamp, Truck]
modalities:
  rgb: {files: ["Vis/{name}", "vi/{name}"], channels: 3}
  thermal: {files: "Ir/{name}", channels: 1}
labels: "Annotation/{name}.xml"
splits:
  all: {published: "4,200, with 34,407 labels"}
run_length: 100
