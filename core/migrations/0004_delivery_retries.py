from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("core", "0003_levers_live")]

    operations = [
        migrations.AddField("job", "destination", models.CharField(db_default="", default="")),
        migrations.AddField("job", "last_error", models.CharField(db_default="", default="")),
        migrations.AddField("job", "failing_since", models.DateTimeField(null=True)),
        migrations.AddIndex(
            "job",
            models.Index(
                condition=~models.Q(destination=""), fields=["destination"], name="undelivered_jobs"
            ),
        ),
        migrations.AddField(
            "alert",
            "key",
            models.CharField(default="", help_text="Distinguishes concurrent alerts of one name."),
        ),
        migrations.AlterField("alert", "name", models.CharField()),
        migrations.AddConstraint(
            "alert", models.UniqueConstraint(fields=("name", "key"), name="one_alert_each")
        ),
    ]
