about: |
  M3FD (Liu et al., TarDAL, CVPR 2022): aligned RGB-thermal road scenes, mostly 1024x768.
  github.com/JinyuanLiu-CV/TarDAL. Both as in its M3FD_Detection archive, and as TarDAL's own toolkit lays it out.
classes: [People, Car, Bus, Lamp, Motorcycle, Truck] # in the order of the toolkit's YOLO labels
modalities:
  rgb: {files: ["Vis/{name}", "vi/{name}"], channels: 3}
  thermal: {files: "Ir/{name}", channels: 1}
labels: ["Annotation/{name}.xml", "labels/{name}.txt"]
background: false # every frame has a label file
splits:
  train: {list: meta/train.txt, published: &total "4,200 in all, with 34,407 labels"}
  val: {list: meta/val.txt}
  test: {list: [meta/test.txt, meta/val.txt], published: *total}
  all: {published: *total}
run_length: 100
