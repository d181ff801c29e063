# The rows of every paper-size study of an RGB-thermal dataset.
rgb: {config: rgb_r50.py}
thermal: {config: thermal_r50.py}
early: {config: early_r50.py}
middle: {config: middle_r50.py}
late-pool: {rule: pool, sources: [rgb, thermal]}
late-nms: {rule: nms, sources: [rgb, thermal]}
late-average: {rule: average, sources: [rgb, thermal]}
late-bayes: {rule: bayes, sources: [rgb, thermal]}
late-wbf: {rule: wbf, sources: [rgb, thermal]}
late-consensus: {rule: consensus, sources: [rgb, thermal]}
late-bayes-three-way: {rule: bayes, sources: [thermal, early, middle]}
