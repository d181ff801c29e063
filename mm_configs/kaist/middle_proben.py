_base_ = "../_base_/recipes/kaist_proben.py"

model = dict(streams=[["rgb"], ["thermal"]])
load_from = "work_dirs/kaist-thermal_proben/iter_30000.pth"  # train thermal_proben.py first
