"""MMDetection trains ignore regions as background in an image that has no counted box."""

from typing import Any

from mmdet.models.task_modules import AssignResult, MaxIoUAssigner
from mmdet.registry import TASK_UTILS
from mmengine.structures import InstanceData


@TASK_UTILS.register_module()
class IgnoreAwareAssigner(MaxIoUAssigner):
    """`MaxIoUAssigner` that applies `ignore_iof_thr` in every image."""

    def assign(
        self,
        pred_instances: InstanceData,
        gt_instances: InstanceData,
        gt_instances_ignore: InstanceData | None = None,
        **kwargs: Any,
    ) -> AssignResult:
        result = super().assign(pred_instances, gt_instances, gt_instances_ignore, **kwargs)
        if not gt_instances and gt_instances_ignore and self.ignore_iof_thr > 0:
            covered = self.iou_calculator(pred_instances.priors, gt_instances_ignore.bboxes, mode="iof")
            result.gt_inds[covered.amax(dim=1) > self.ignore_iof_thr] = -1
        return result
