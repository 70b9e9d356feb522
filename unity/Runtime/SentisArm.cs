using System;
using System.Collections;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using Benchctl.Core;
using Unity.InferenceEngine;

namespace Benchctl.Runtime
{
    /// <summary>One worker. Its outputs are borrowed: each is looked up anew, and none is kept or disposed.</summary>
    sealed class SentisArm : ILoaded
    {
        readonly Model model;
        readonly BackendType backend;
        readonly Arm arm;
        readonly Worker worker;
        readonly Action check;
        readonly List<Tensor> inputs = new List<Tensor>();
        readonly List<Action> uploads = new List<Action>();
        readonly bool[] isRead;
        IEnumerator sliced;

        /// <summary>`check` throws if the pass that was just read cannot be trusted.</summary>
        public SentisArm(Model model, BackendType backend, Arm arm, JsonObject adapter, Action check)
        {
            this.model = model;
            this.backend = backend;
            this.arm = arm;
            this.check = check;
            Adapter = adapter;
            worker = new Worker(model, backend);
            isRead = new bool[arm.Outputs.Length];
        }

        public JsonObject Adapter { get; }

        /// <summary>ScheduleIterable does not stop after a layer that falls back.</summary>
        public int Layers => model.layers.Count - model.layers.Select(layer => layer.outputs[0]).Intersect(Fallback() ?? new HashSet<int>()).Count();

        public void Feed(Dictionary<string, HostTensor> tensors)
        {
            FreeInputs();
            foreach (var input in model.inputs)
            {
                var given = tensors[arm.Feeds[input.name]];
                var shape = new TensorShape(given.Shape);
                if (input.dataType == DataType.Float)
                {
                    var values = given.Floats();
                    var tensor = new Tensor<float>(shape, values);
                    Keep(input.name, tensor, () => tensor.Upload(values));
                }
                else
                {
                    var values = given.Ints();
                    var tensor = new Tensor<int>(shape, values);
                    Keep(input.name, tensor, () => tensor.Upload(values));
                }
            }
        }

        public void Upload()
        {
            foreach (var upload in uploads) upload();
        }

        public void Schedule() => worker.Schedule();

        public bool ScheduleSome(int layers)
        {
            sliced = sliced ?? worker.ScheduleIterable();
            for (var layer = 0; layer < layers; layer++)
            {
                if (sliced.MoveNext()) continue;
                sliced = null;
                return true;
            }
            return false;
        }

        public void Read()
        {
            for (var index = 0; index < isRead.Length; index++)
            {
                if (!isRead[index]) worker.PeekOutput(arm.Outputs[index]).ReadbackAndClone().Dispose();
                isRead[index] = false;
            }
            check();
        }

        public void RequestRead()
        {
            foreach (var name in arm.Outputs) worker.PeekOutput(name).ReadbackRequest();
        }

        /// <summary>A readback's result lasts one frame, so each output is taken as soon as it is there.</summary>
        public bool IsReadReady()
        {
            for (var index = 0; index < isRead.Length; index++)
            {
                var output = worker.PeekOutput(arm.Outputs[index]);
                if (isRead[index] || (output.count > 0 && !output.IsReadbackRequestDone())) continue;
                output.ReadbackAndClone().Dispose();
                isRead[index] = true;
            }
            return Array.IndexOf(isRead, false) < 0;
        }

        /// <summary>A texture can only be read whole, so GPUPixel's transfers cannot be told from its compute.</summary>
        public bool CanDrain => backend == BackendType.GPUCompute && arm.Outputs.Select(name => worker.PeekOutput(name)).Any(IsOnGpu);

        public void DrainUpload() => Drain(inputs);

        public void DrainCompute() => Drain(arm.Outputs.Select(name => worker.PeekOutput(name)));

        public IList<HostTensor> Outputs()
        {
            var outputs = arm.Outputs.Select(name => Copy(name, worker.PeekOutput(name))).ToList();
            check();
            return outputs;
        }

        public IList<PlacedLayer> Placement()
        {
            var fallback = Fallback();
            if (fallback == null) return null;
            var onGpu = new HashSet<int>();
            var placed = new List<PlacedLayer>();
            foreach (var layer in model.layers)
            {
                var place = PlacedLayer.Of(layer.GetType().Name, layer.inputs.Length, backend == BackendType.GPUCompute,
                    fallback.Contains(layer.outputs[0]), layer.inputs.Any(onGpu.Contains));
                placed.Add(place);
                if (!place.OnCpu) onGpu.UnionWith(layer.outputs);
            }
            return placed;
        }

        public void Dispose()
        {
            worker.Dispose();
            FreeInputs();
        }

        /// <summary>The first output of each layer that falls back. Sentis has no public way to ask.</summary>
        HashSet<int> Fallback() => typeof(Worker).GetField("m_LayerCPUFallback", BindingFlags.Instance | BindingFlags.NonPublic)?.GetValue(worker) as HashSet<int>;

        void Keep(string name, Tensor tensor, Action upload)
        {
            inputs.Add(tensor);
            if (tensor.count > 0) uploads.Add(upload);
            worker.SetInput(name, tensor);
        }

        void FreeInputs()
        {
            foreach (var tensor in inputs) tensor.Dispose();
            inputs.Clear();
            uploads.Clear();
        }

        static bool IsOnGpu(Tensor tensor) => tensor.count > 0 && tensor.backendType == BackendType.GPUCompute;

        /// <summary>The queue keeps its order, so one element of any tensor arrives only after all earlier work.</summary>
        static void Drain(IEnumerable<Tensor> tensors) => tensors.FirstOrDefault(IsOnGpu)?.dataOnBackend.Download<int>(1);

        static HostTensor Copy(string name, Tensor output)
        {
            var floats = output as Tensor<float>;
            return HostTensor.Of(name, output.shape.ToArray(), floats != null ? (Array)floats.DownloadToArray() : ((Tensor<int>)output).DownloadToArray());
        }
    }
}
