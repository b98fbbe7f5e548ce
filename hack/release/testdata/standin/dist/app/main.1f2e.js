document.title = "stand-in UI";
