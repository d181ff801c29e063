"""A stand-in for a study's processes. Starting one costs seconds, so only a few tests use the real ones."""

from fusion_heads.study.jobs.job import attempt


class InProcess:
    count = 1

    def __init__(self, count):
        self.jobs = []

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def start(self, job):
        self.jobs.append(job)

    def next_finished(self):
        job = self.jobs.pop()
        return job, attempt(job.run)
