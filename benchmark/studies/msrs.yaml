title: MSRS, 391 RGB-thermal pairs
about: |
  Faster R-CNN with ResNet-18 and FPN from ImageNet weights, 12 epochs on 230 pairs, one recipe for every row; COCO AP
  on 50 validation and 111 test pairs. Two recipes were tried, and this one did better on validation for early fusion
  and for each single sensor; it was not tuned for the stage-2 merges, for dropout or for RetinaNet. The splits are only
  roughly scene-disjoint, and the scores do not compare with published MSRS scores. The row middle concatenates whole
  backbones, while the other operators merge after stage 2, so it differs from them in both ways. A stream that is
  not plain RGB also trains its first convolution, which is otherwise frozen.

  Late rows use each rule's defaults; those of consensus were chosen partly on this validation split, so its validation
  score is optimistic. The controls have thermal alone, at the size of middle or of late fusion. Training times are
  rough, as the machine was shared.
baseline: [rgb, thermal]
rows:
  rgb: {config: mm_configs/msrs/rgb_r18.py}
  thermal: {config: mm_configs/msrs/thermal_r18.py}
  early: {config: mm_configs/msrs/early_r18.py, sweep: true}
  middle: {config: mm_configs/msrs/middle_r18.py}
  middle-stage2-sum: {config: mm_configs/msrs/middle_stage2_sum_r18.py}
  middle-stage2-gate: {config: mm_configs/msrs/middle_stage2_gate_r18.py, sweep: true}
  middle-stage2-attention: {config: mm_configs/msrs/middle_stage2_attention_r18.py}
  early-dropout: {config: mm_configs/msrs/early_dropout_r18.py, sweep: true, single_seed: true}
  early-retinanet: {config: mm_configs/msrs/early_retina_r18.py, single_seed: true}
  late-pool: {rule: pool, sources: [rgb, thermal]}
  late-nms: {rule: nms, sources: [rgb, thermal]}
  late-average: {rule: average, sources: [rgb, thermal]}
  late-bayes: {rule: bayes, sources: [rgb, thermal]}
  late-soft-nms: {rule: soft-nms, sources: [rgb, thermal]}
  late-wbf: {rule: wbf, sources: [rgb, thermal]}
  late-bayes-silence: {rule: bayes-silence, sources: [rgb, thermal]}
  late-consensus: {rule: consensus, sources: [rgb, thermal], sweep: true}
  late-bayes-mean-box: {rule: bayes, sources: [rgb, thermal], options: {boxes: mean}}
  late-bayes-score-box: {rule: bayes, sources: [rgb, thermal], options: {boxes: score}}
  late-bayes-variance-box: {rule: bayes, sources: [rgb, thermal], options: {boxes: variance}}
  late-three-way: {rule: consensus, sources: [thermal, early, middle]}
  late-three-way-bayes: {rule: bayes, sources: [thermal, early, middle]}
  thermal-twice:
    config: mm_configs/msrs/middle_r18.py
    cfg_options: {model.streams: [[thermal], [thermal]]}
    control: true
    note: thermal in both streams
  thermal-reseeded: {config: mm_configs/msrs/thermal_r18.py, seed_offset: 1, control: true, note: with the next seed}
  late-two-seeds: {rule: consensus, sources: [thermal, thermal-reseeded], control: true}
