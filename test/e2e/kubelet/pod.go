package kubelet

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/retry"
)

// ContainerName is the name of the only container of a pod made by CreatePod.
const ContainerName = "main"

// Behavior is what a pod appears to run. All its containers behave alike.
type Behavior struct {
	// Logs are the first lines of the log.
	Logs []string
	// Ports maps a port of the pod to the loopback port that serves it.
	Ports map[int32]int
	// Commands, when not nil, are the only commands in the pod's image.
	Commands []string
}

// Pod is a pod that is Running on a Kubelet.
type Pod struct {
	name     types.NamespacedName
	behavior Behavior

	mu     sync.Mutex
	lines  []logLine
	logged chan struct{} // closed and replaced when lines grows
}

// CreatePod creates a pod with one container and marks it Running.
func (k *Kubelet) CreatePod(ctx context.Context, meta metav1.ObjectMeta, behavior Behavior) (*Pod, error) {
	created, err := k.config.Client.CoreV1().Pods(meta.Namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: meta,
		Spec: corev1.PodSpec{
			NodeName:   NodeName,
			Containers: []corev1.Container{{Name: ContainerName, Image: "stand-in"}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("creating pod %s/%s: %w", meta.Namespace, meta.Name, err)
	}
	return k.RunPod(ctx, created.Namespace, created.Name, behavior)
}

// RunPod schedules an existing pod on this node and marks it Running and Ready.
func (k *Kubelet) RunPod(ctx context.Context, namespace, name string, behavior Behavior) (*Pod, error) {
	pod := &Pod{
		name:     types.NamespacedName{Namespace: namespace, Name: name},
		behavior: behavior,
		logged:   make(chan struct{}),
	}
	pod.Log(behavior.Logs...)
	k.mu.Lock()
	k.pods[pod.name] = pod
	k.mu.Unlock()

	if err := k.schedule(ctx, pod.name); err != nil {
		return nil, fmt.Errorf("scheduling pod %s: %w", pod.name, err)
	}
	pods := k.config.Client.CoreV1().Pods(namespace)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := pods.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		markRunning(object)
		_, err = pods.UpdateStatus(ctx, object, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("marking pod %s Running: %w", pod.name, err)
	}
	return pod, nil
}

func (k *Kubelet) schedule(ctx context.Context, name types.NamespacedName) error {
	pods := k.config.Client.CoreV1().Pods(name.Namespace)
	object, err := pods.Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil || object.Spec.NodeName == NodeName {
		return err
	}
	return pods.Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: name.Name},
		Target:     corev1.ObjectReference{Kind: "Node", Name: NodeName},
	}, metav1.CreateOptions{})
}

func markRunning(pod *corev1.Pod) {
	now := metav1.Now()
	pod.Status.Phase = corev1.PodRunning
	pod.Status.StartTime = &now
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name:  container.Name,
			Image: container.Image,
			Ready: true,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
}

// finishDeletions removes terminating pods: the API server leaves that to a pod's node.
func (k *Kubelet) finishDeletions(ctx context.Context) {
	core := k.config.Client.CoreV1()
	finish := func(object any) {
		pod, ok := object.(*corev1.Pod)
		if !ok || pod.DeletionTimestamp == nil {
			return
		}
		options := metav1.NewDeleteOptions(0)
		options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
		err := core.Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) && ctx.Err() == nil {
			utilruntime.HandleError(fmt.Errorf("kubelet: removing pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
	}
	onThisNode := fields.OneTermEqualSelector("spec.nodeName", NodeName)
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core.RESTClient(), "pods", metav1.NamespaceAll, onThisNode),
		ObjectType:    &corev1.Pod{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: finish, UpdateFunc: func(_, object any) { finish(object) }},
	})
	informer.Run(ctx.Done())
}
