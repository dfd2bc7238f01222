module trimtab.dev/trimtab

go 1.24
