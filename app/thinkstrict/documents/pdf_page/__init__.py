"""What is on one page of a PDF, as PDFium gives it: characters, annotations and pictures."""
