"""Each lesson's exercises: the reference, and the cases on which an answer must agree with it."""
