encryptionsalt: v1:OMXCvrSFrE0=:v1:PU0Q+wBj7S+0FDt/:8WqFo8enSt2LOvjfFc68xAvX8xFoZQ==
