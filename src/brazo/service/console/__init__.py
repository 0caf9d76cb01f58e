"""The console. The server writes each view as HTML, and static/console.js shows it."""
