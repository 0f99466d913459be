from history.models import Job

RED = Job.RED_CONCLUSIONS
