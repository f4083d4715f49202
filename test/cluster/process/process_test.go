package process

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

const asParent = "PROCESS_TEST_AS_PARENT"

func TestMain(m *testing.M) {
	if os.Getenv(asParent) == "" {
		os.Exit(m.Run())
	}
	cmd := exec.Command("sh", "-c", "echo started; exec sleep 300")
	cmd.Stdout = os.Stdout
	child, err := Spawn(cmd)
	if err != nil {
		panic(err)
	}
	os.Exit(child.ExitCode())
}

// In both cases the pipe reaches its end only when every process that holds it is gone.
func TestNothingOutlivesAKilledProcess(t *testing.T) {
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), asParent+"=1")
	for name, cmd := range map[string]*exec.Cmd{
		"its children":          parent,
		"its own process group": exec.Command("sh", "-c", "sleep 300 & echo started; wait"),
	} {
		t.Run(name, func(t *testing.T) {
			output, input, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer output.Close()
			cmd.Stdout = input
			child, err := Spawn(cmd)
			input.Close()
			if err != nil || output.SetReadDeadline(time.Now().Add(time.Minute)) != nil {
				t.Fatal(err)
			}
			if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
				t.Fatal(err)
			}
			child.Signal(syscall.SIGKILL)
			if _, err := io.ReadAll(output); err != nil || child.ExitCode() != 137 {
				t.Errorf("exit code %d, and the pipe gave %v", child.ExitCode(), err)
			}
		})
	}
}
