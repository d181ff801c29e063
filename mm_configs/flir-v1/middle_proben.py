_base_ = "../_base_/recipes/flir_v1_proben.py"

model = dict(streams=[["rgb"], ["thermal"]])
load_from = "work_dirs/flir-v1-thermal_proben/iter_30000.pth"  # train thermal_proben.py first
