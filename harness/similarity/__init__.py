"""An offline plagiarism check. Its result is a lead for a person to judge, never a verdict."""
