import torch
from mmengine.structures import InstanceData

from fusion_heads.compat.assigner import IgnoreAwareAssigner


def test_an_ignore_region_is_no_background_in_an_image_with_no_object():
    priors = InstanceData(priors=torch.tensor([[0.0, 0, 10, 10], [50, 50, 60, 60]]))
    nothing = InstanceData(bboxes=torch.empty(0, 4), labels=torch.empty(0, dtype=torch.long))
    ignored = InstanceData(bboxes=torch.tensor([[0.0, 0, 20, 20]]))
    result = IgnoreAwareAssigner(0.5, 0.5, ignore_iof_thr=0.5).assign(priors, nothing, ignored)
    assert result.gt_inds.tolist() == [-1, 0]
