using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Threading;

namespace Benchctl.Core
{
    /// <summary>The seam between the step loop and whatever runs a model.</summary>
    public interface IEngine
    {
        /// <summary>Adds `runtime`, `available_bytes`, `machine` and `probe` to the first record.</summary>
        void Introduce(JsonObject hello);

        /// <summary>Makes a new worker, or says why the platform cannot.</summary>
        ILoaded Load(Arm arm);

        /// <summary>Resident bytes now, and at their peak since the first call. Zeros where they cannot be known.</summary>
        long[] Memory();

        /// <summary>A count of managed bytes that only grows within a frame, or a negative number if there is none.</summary>
        long Allocated();

        /// <summary>Asks for frames of this length, or with zero as short as can be. False if the core must wait by itself.</summary>
        bool Pace(long frameNs);
    }

    /// <summary>An arm that is ready to run. A pass is Upload, Schedule and Read.</summary>
    public interface ILoaded : IDisposable
    {
        /// <summary>The GPU's `name`, `driver`, `api` and `software`, or null on a CPU.</summary>
        JsonObject Adapter { get; }

        /// <summary>How many ScheduleSome counts in a pass.</summary>
        int Layers { get; }

        /// <summary>Allocates the inputs of later passes. It is not timed.</summary>
        void Feed(Dictionary<string, HostTensor> tensors);

        void Upload();

        /// <summary>Queues every layer.</summary>
        void Schedule();

        /// <summary>Queues up to this many more layers, and says whether that was the last of a pass.</summary>
        bool ScheduleSome(int layers);

        /// <summary>Brings every output to the host, and waits for that.</summary>
        void Read();

        void RequestRead();

        /// <summary>Whether Read would not have to wait, after RequestRead.</summary>
        bool IsReadReady();

        /// <summary>Whether the two drains can wait for a GPU without moving a whole tensor. Asked after a pass.</summary>
        bool CanDrain { get; }

        void DrainUpload();

        void DrainCompute();

        /// <summary>Copies of the outputs, after Schedule.</summary>
        IList<HostTensor> Outputs();

        /// <summary>Each layer in order, or null where that cannot be found out.</summary>
        IList<PlacedLayer> Placement();
    }

    public struct PlacedLayer
    {
        public string Kind;
        public bool OnCpu;
        /// <summary>Whether it needs the values of a tensor that the GPU computed.</summary>
        public bool ReadsGpu;

        /// <summary>Where Sentis runs a layer on a GPU backend. `fedByGpu` says that the GPU computed one of its inputs.</summary>
        public static PlacedLayer Of(string kind, int inputs, bool onGpuCompute, bool fallsBack, bool fedByGpu)
        {
            // GPUCompute selects the boxes itself, but waits for their number.
            if (kind == "NonMaxSuppression" && onGpuCompute && !fallsBack) return new PlacedLayer { Kind = kind, ReadsGpu = true };
            // A layer that falls back takes all that feeds it along, so only these wait for the GPU in mid-graph.
            var downloads = kind == "NonZero" || kind == "Compress" || kind == "NonMaxSuppression" || (kind == "Einsum" && inputs > 2);
            return new PlacedLayer { Kind = kind, OnCpu = downloads || fallsBack, ReadsGpu = downloads && fedByGpu };
        }
    }

    public interface IClock
    {
        long NowNs { get; }
        long TickNs { get; }
        void Sleep(long ns);
    }

    public sealed class MonotonicClock : IClock
    {
        static readonly double NsPerTick = 1e9 / Stopwatch.Frequency;
        readonly Stopwatch watch = Stopwatch.StartNew();

        public long NowNs => (long)(watch.ElapsedTicks * NsPerTick);

        public long TickNs => (long)Math.Ceiling(NsPerTick);

        public void Sleep(long ns)
        {
            if (ns > 0) Thread.Sleep(TimeSpan.FromTicks(ns / 100));
        }
    }
}
