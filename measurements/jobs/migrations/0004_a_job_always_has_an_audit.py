from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0003_only_whole_jobs")]

    operations = [migrations.AlterField(model_name="job", name="stored_audit", field=models.JSONField())]
