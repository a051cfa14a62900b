"""A cluster's parts, whether it lasts for one run or stands: folders, certificates, operator."""
