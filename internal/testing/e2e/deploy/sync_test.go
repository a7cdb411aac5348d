package deploy_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/inventoryd/inventoryd/client"
	"github.com/inventoryd/inventoryd/internal/testing/deploytest"
	"github.com/inventoryd/inventoryd/internal/testing/pgtest"
	"github.com/inventoryd/inventoryd/internal/testing/proctest"
	"github.com/inventoryd/inventoryd/internal/testing/redistest"
)

const syncBase = kubernetesBase + "/sync"

func isSyncAlert(name string) bool { return strings.HasPrefix(name, "InventorySync") }

// startSync runs the container of sync as a process, with loopback addresses for the replicas and for its metrics.
func (m manifests) startSync(t *testing.T, replicas, metrics string) *proctest.Process {
	container := m.container()
	moves := strings.NewReplacer("=inventoryd:50051", "="+replicas, fmt.Sprintf("=:%d", container.Ports[0].ContainerPort), "="+metrics)
	cmd := proctest.Command(t, filepath.Join(filepath.Dir(proctest.Binary(t, proctest.Inventoryctl)), container.Command[0]))
	for _, arg := range container.Args {
		cmd.Args = append(cmd.Args, moves.Replace(arg))
	}
	for _, variable := range container.Env {
		if ref := variable.ValueFrom.SecretKeyRef; ref.Name == m.secret.Name {
			cmd.Env = append(cmd.Env, variable.Name+"="+string(m.secret.Data[ref.Key]))
		}
	}
	return proctest.Start(t, cmd)
}

func TestTheKubernetesBaseOfSyncHangsTogether(t *testing.T) {
	t.Parallel()
	m, replicas := kustomize(t, syncBase), kustomize(t, kubernetesBase)
	pod, locks := m.pod(), m.container().SecurityContext
	selects := func(selector map[string]string) bool {
		return labels.SelectorFromSet(selector).Matches(labels.Set(m.deployment.Spec.Template.Labels))
	}
	for what, holds := range map[string]bool{
		"its own Service selects the pod":  selects(m.service.Spec.Selector) && m.service.Spec.Ports[0].TargetPort.StrVal == m.container().Ports[0].Name,
		"the replicas' Service does not":   !selects(replicas.service.Spec.Selector),
		"it calls the replicas' Service":   m.flag("--addr") == fmt.Sprint(replicas.service.Name, ":", replicas.service.Spec.Ports[0].Port),
		"it runs as the image's user":      fmt.Sprint(*pod.SecurityContext.RunAsUser) == dockerfile(t, `USER (\d+)`) && *pod.SecurityContext.RunAsNonRoot,
		"the container is locked down":     *locks.ReadOnlyRootFilesystem && !*locks.AllowPrivilegeEscalation && slices.Contains(locks.Capabilities.Drop, "ALL"),
		"it does not start with no Secret": m.startSync(t, proctest.FreeAddr(t), proctest.FreeAddr(t)).ExitCode() == 2,
	} {
		if !holds {
			t.Errorf("it is not true that %s", what)
		}
	}
}

func TestSyncRunsOnItsDocumentedOverlayAndRaisesItsAlerts(t *testing.T) {
	t.Parallel()
	const admin, token = "a-token-for-the-admin", "a-token-for-the-writer"
	ctx, postgres, overlay, metrics := t.Context(), pgtest.Start(t), t.TempDir(), proctest.FreeAddr(t)
	documented := regexp.MustCompile("(?s)```yaml\n(# kustomization.yaml.*?)```").FindStringSubmatch(deploytest.Shipped(t, "docs/postgres.md"))
	must(t, os.CopyFS(filepath.Join(overlay, "inventoryd", syncBase), os.DirFS(filepath.Join(proctest.Root(t), syncBase))))
	for name, text := range map[string]string{
		"kustomization.yaml": documented[1], "postgres-url": postgres.URL("postgres"), "token": token, "tokens": admin + " admin\n" + token + " reserve\n",
	} {
		must(t, os.WriteFile(filepath.Join(overlay, name), []byte(text), 0o600))
	}
	redis := redistest.Start(t)
	replica := proctest.StartReplica(t, "--redis", redis.URL(), "--tokens-file", filepath.Join(overlay, "tokens"))
	c, err := client.New([]string{replica.Addr()}, client.WithToken(admin))
	must(t, err)
	defer c.Close()
	shop := c.Catalog("shop")
	stock := func(sku string) {
		_, _, err := shop.InitStock(ctx, sku, 1)
		must(t, err)
	}
	stock("mug")

	m := kustomize(t, overlay)
	writer, p, db := m.startSync(t, replica.Addr(), metrics), startPrometheus(t, metrics), postgres.Connect(postgres.URL("postgres"))
	isLive := func() bool {
		return passes(m.container().LivenessProbe, map[intstr.IntOrString]string{m.service.Spec.Ports[0].TargetPort: metrics})
	}
	awaitCopy := func() {
		writer.WaitUntil("a backup and the tables", func() bool {
			var ready bool
			const query = "SELECT ready FROM inventory.backups JOIN inventory.stock USING (catalog) WHERE catalog = 'shop'"
			return db.QueryRow(ctx, query).Scan(&ready) == nil && ready && isLive()
		})
	}
	wantAlert := func(name, state, text string) {
		if alerts := p.await(name, state).Alerts; len(alerts) != 1 || !strings.Contains(alerts[0].Annotations.Summary, text) {
			t.Errorf("%s: got %+v", name, alerts)
		}
	}
	awaitCopy()
	redis.Do("FLUSHALL")
	writer.WaitLog("Redis lost data")
	_, err = shop.Thaw(ctx)
	must(t, err)
	wantAlert("InventorySyncLostEvents", "firing", "shop@1 has 1 events")
	stock("mug")
	awaitCopy()

	_, err = db.Exec(ctx, "ALTER TABLE inventory.events ADD CHECK (false) NOT VALID")
	must(t, err)
	stock("cup")
	wantAlert("InventorySyncSetAside", "pending", "the tables of catalog shop")
	must(t, shop.Delete(ctx, true))
	wantAlert("InventorySyncMissedEvents", "firing", "shop was deleted with 1 events")
	p.await("InventorySyncSetAside", "inactive")
	p.awaitSeriesOfRules(isSyncAlert)

	postgres.Kill()
	if p.await("InventorySyncWaiting", "pending"); !isLive() {
		t.Error("liveness fails without PostgreSQL")
	}
}
