own: extra
