from paragen_lite.course.checks import Exercise

EXERCISES: list[Exercise] = []
