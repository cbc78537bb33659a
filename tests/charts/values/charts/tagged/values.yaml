own: tagged
