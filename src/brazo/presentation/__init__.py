"""Sentences, tables, pages and drawing, which every kind of answer shares."""
