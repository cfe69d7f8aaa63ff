"""What a course needs around the judge: people, decisions, marks and grades."""
