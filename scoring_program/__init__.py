"""The scorers. They need only numpy, and also run alone as a CodaLab scoring program."""
