using System;
using System.Collections;
using System.Collections.Generic;
using System.IO;
using System.Linq;

namespace Benchctl.Core
{
    /// <summary>
    /// The step loop. Each `yield` ends a frame: a tight loop crashes GPUCompute, so every backend gets one pass a frame.
    /// </summary>
    sealed class Follower : IDisposable
    {
        readonly Job job;
        readonly IEngine engine;
        readonly IClock clock;
        readonly Recorder recorder;
        readonly Dictionary<int, ILoaded> loaded = new Dictionary<int, ILoaded>();
        readonly Dictionary<int, string> fed = new Dictionary<int, string>();

        public Follower(Job job, IEngine engine, IClock clock, Recorder recorder)
        {
            this.job = job;
            this.engine = engine;
            this.clock = clock;
            this.recorder = recorder;
        }

        public IEnumerable Follow()
        {
            var hello = new JsonObject { { "is", "hello" }, { "agent", Session.Version }, { "tick_ns", clock.TickNs } };
            engine.Introduce(hello);
            recorder.Emit(hello);
            for (var index = 0; index < job.Steps.Length; index++)
            {
                recorder.Emit(Recorder.Record("turn", index));
                // The log is written in a frame of its own.
                yield return null;
                foreach (var frame in Take(index, job.Steps[index])) yield return frame;
            }
        }

        public void Dispose()
        {
            foreach (var arm in loaded.Values) arm.Dispose();
        }

        IEnumerable Take(int index, JsonObject step)
        {
            switch (step.Get<string>("do"))
            {
                case "warm": return Samples(index, step, step.Count("passes"), 0, 1);
                case "time": return Samples(index, step, step.Count("dropped"), step.Count("timed"), step.Count("batch"));
                case "phases": return Phases(index, step);
                case "frames": return new FrameLoop(Fed(step), engine, clock, step).Run(index, recorder);
                case "load": Load(index, step.Count("arm")); break;
                case "unload": Unload(step.Count("arm")); break;
                case "profile": Profile(index, step.Count("arm")); break;
                case "dump": Dump(index, Fed(step)); break;
                case "memory": Memory(index); break;
                default: throw new NotSupportedException("the probe does not know the step `" + step.Get<string>("do") + "`");
            }
            return new object[0];
        }

        void Load(int index, int arm)
        {
            var described = job.ArmAt(arm);
            Unload(arm);
            var start = clock.NowNs;
            loaded[arm] = engine.Load(described);
            var record = Recorder.Record("loaded", index);
            record.Add("ns", clock.NowNs - start);
            if (loaded[arm].Adapter != null) record.Add("adapter", loaded[arm].Adapter);
            recorder.Emit(record);
        }

        void Unload(int arm)
        {
            if (!loaded.ContainsKey(arm)) return;
            loaded[arm].Dispose();
            loaded.Remove(arm);
            fed.Remove(arm);
        }

        /// <summary>The step's arm, with the step's input.</summary>
        ILoaded Fed(JsonObject step)
        {
            var arm = step.Count("arm");
            if (!loaded.ContainsKey(arm)) throw new InvalidOperationException("the job runs an arm that it has not loaded");
            string input = step.Get<string>("input"), held;
            if (!fed.TryGetValue(arm, out held) || held != input)
            {
                loaded[arm].Feed(TensorFile.Read(File.ReadAllBytes(Path.Combine(job.Folder, "in", input))));
                fed[arm] = input;
            }
            return loaded[arm];
        }

        long Pass(ILoaded arm)
        {
            var start = clock.NowNs;
            arm.Upload();
            arm.Schedule();
            arm.Read();
            return clock.NowNs - start;
        }

        IEnumerable Samples(int index, JsonObject step, int dropped, int timed, int batch)
        {
            var arm = Fed(step);
            var ns = new long[dropped + timed];
            for (var pass = 0; pass < ns.Length * batch; pass++)
            {
                clock.Sleep(job.PauseNs);
                recorder.Alive();
                ns[pass / batch] += Pass(arm);
                yield return null;
            }
            var record = Recorder.Record("samples", index);
            record.Add("ns", ns);
            record.Add("burst", new JsonObject { { "arm", job.ArmAt(step.Count("arm")).Name }, { "dropped", dropped }, { "batch", batch } });
            recorder.Emit(record);
        }

        /// <summary>Drains first: the wait for the GPU would otherwise show up in whichever read came first.</summary>
        IEnumerable Phases(int index, JsonObject step)
        {
            var arm = Fed(step);
            var passes = new List<object>();
            // The first drained pass sets up what later ones reuse, and is left out.
            for (var pass = 0; pass <= step.Count("passes"); pass++)
            {
                var ordinary = Pass(arm);
                if (!arm.CanDrain) break;
                yield return null;
                var upload = Drained(arm.Upload, arm.DrainUpload);
                var compute = Drained(arm.Schedule, arm.DrainCompute);
                var phases = new JsonObject { { "upload", upload }, { "compute", compute }, { "readback", Timed(arm.Read) } };
                if (pass > 0) passes.Add(new object[] { ordinary, phases });
                yield return null;
            }
            var record = Recorder.Record("phases", index);
            record.Add("passes", passes);
            recorder.Emit(record);
        }

        /// <summary>A drain is a round trip that an ordinary pass does not make, so an empty one is timed and taken off.</summary>
        long Drained(Action work, Action drain)
        {
            var ns = Timed(work) + Timed(drain);
            return Math.Max(0, ns - Timed(drain));
        }

        long Timed(Action work)
        {
            var start = clock.NowNs;
            work();
            return clock.NowNs - start;
        }

        void Profile(int index, int arm)
        {
            var record = Recorder.Record("profile", index);
            using (var own = engine.Load(job.ArmAt(arm))) record.Add("profile", Placement.Describe(own.Placement()));
            record.Add("graphs", new object[0]);
            recorder.Emit(record);
        }

        void Dump(int index, ILoaded arm)
        {
            arm.Upload();
            arm.Schedule();
            var record = Recorder.Record("outputs", index);
            record.Add("file", recorder.Store(TensorFile.Write(arm.Outputs())));
            recorder.Emit(record);
        }

        void Memory(int index)
        {
            var bytes = engine.Memory();
            var record = Recorder.Record("memory", index);
            record.Add("resident", bytes.First());
            record.Add("peak", bytes.Last());
            recorder.Emit(record);
        }
    }
}
