"""SQLite's full-text index of the pages, and the triggers that keep it in step with them.

To alter a table, Django makes it anew without its triggers. So a migration that alters Page must make them again.
"""

from django.db import migrations

ADD = "INSERT INTO search_index (rowid, title, text) VALUES (new.id, new.title, new.text);"
DROP = "INSERT INTO search_index (search_index, rowid, title, text) VALUES ('delete', old.id, old.title, old.text);"


class Migration(migrations.Migration):
    dependencies = [("search", "0001_initial")]

    operations = [
        migrations.RunSQL(
            """CREATE VIRTUAL TABLE search_index USING fts5(
                title, text, content=search_page, content_rowid=id, tokenize='porter unicode61 remove_diacritics 2'
            )""",
            "DROP TABLE search_index",
        ),
        # A word in the title counts ten times.
        migrations.RunSQL("INSERT INTO search_index (search_index, rank) VALUES ('rank', 'bm25(10, 1)')", ""),
        migrations.RunSQL(
            [
                f"CREATE TRIGGER page_added AFTER INSERT ON search_page BEGIN {ADD} END",
                f"CREATE TRIGGER page_changed AFTER UPDATE ON search_page BEGIN {DROP} {ADD} END",
                f"CREATE TRIGGER page_deleted AFTER DELETE ON search_page BEGIN {DROP} END",
                "INSERT INTO search_index (search_index) VALUES ('rebuild')",
            ],
            ["DROP TRIGGER page_added", "DROP TRIGGER page_changed", "DROP TRIGGER page_deleted"],
        ),
    ]
