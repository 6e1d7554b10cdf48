encryptionsalt: v1:TDfjJap9BD4=:v1:wGqJbihOYBmwMSoN:hMpr+NzZQ6qN6+QPl5TMgO3Z/N0rrQ==
