from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("tickets", "0006_attachment_extraction")]

    operations = [
        migrations.AddField(
            "mailbox",
            "smtp_username",
            models.CharField(
                blank=True,
                help_text="If it differs. For a Microsoft 365 shared mailbox: the user who may "
                "send as it.",
                max_length=255,
                verbose_name="SMTP username",
            ),
        ),
    ]
