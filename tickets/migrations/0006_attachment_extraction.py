from django.db import migrations, models

# Earlier versions stored HEIC photos as untyped files. Bytes 5 to 12 hold the container's brand.
SET_HEIF_CONTENT_TYPE = """
UPDATE tickets_attachment SET content_type = 'image/heif'
WHERE content_type = 'application/octet-stream'
  AND substring(content FROM 5 FOR 8) IN ('ftypheic'::bytea, 'ftypheix'::bytea)
"""


class Migration(migrations.Migration):
    dependencies = [("tickets", "0005_quoted_text")]

    operations = [
        migrations.AddField(
            model_name="attachment",
            name="extraction",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.RunSQL(SET_HEIF_CONTENT_TYPE, migrations.RunSQL.noop),
    ]
