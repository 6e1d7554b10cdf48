package agent

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
)

func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// raise signals the calling thread, so the signal is handled before it returns.
func raise(sig syscall.Signal) { _ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), sig) }

// fromOurUser reports whether the other end of a loopback connection is a socket of this user's.
func fromOurUser(conn net.Conn) bool {
	table, err := os.Open("/proc/net/tcp")
	if err != nil {
		return false
	}
	defer table.Close()
	const localColumn, remoteColumn, stateColumn, userColumn, established = 1, 2, 3, 7, "01"
	peer, own := procAddress(conn.RemoteAddr()), procAddress(conn.LocalAddr())
	for lines := bufio.NewScanner(table); lines.Scan(); {
		row := strings.Fields(lines.Text())
		if len(row) > userColumn && row[localColumn] == peer && row[remoteColumn] == own && row[stateColumn] == established {
			return row[userColumn] == strconv.Itoa(os.Geteuid())
		}
	}
	return false
}

func procAddress(address net.Addr) string {
	tcp := address.(*net.TCPAddr)
	return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(tcp.IP.To4()), tcp.Port)
}
