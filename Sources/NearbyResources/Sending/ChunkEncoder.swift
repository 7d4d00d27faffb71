import Nearby
import NearbyPlatform
import NearbyPlatformStorage
import NearbyWire

/// Turns content into `data` messages and writes them to one channel, in order. It adds the digest,
/// compresses if that is worthwhile, and applies the rate limit.
///
/// `ContentServer` and `FellowServer` each use an encoder from a single task. Compression runs ahead of
/// sending, so the caller must call `flush` to send the last chunks.
final class ChunkEncoder {
  /// The Zstandard levels to choose from. They are few and far apart, because measuring each level takes
  /// time.
  private static let zstdLevels: [Int] = [1, 3, 5, 8, 12]
  private static let deflateLevels: [Int] = [1, 3, 6]
  /// The compression levels of an encoder that saves memory. With `smallWindowLog`, they need about 1 MiB on
  /// each side.
  private static let smallLevels: [Int] = [1, 3]
  private static let smallWindowLog: Int = 18

  /// A chunk that is being compressed and has not been sent yet.
  private struct Job {
    let range: Range<Int64>
    let digest: UInt128
    let level: Int
    let lane: Int
    let output: Task<Compressor.Output, Never>
  }

  private let records: any RecordChannel
  private let limit: RateLimit?
  /// One compressor for each lane. A lane is an independent compression stream, so lanes can run on separate
  /// cores.
  private let lanes: [Compressor]
  private let began: ContinuousClock.Instant = .now
  private let congestedAtStart: Duration
  /// Chooses the compression level from measured speeds. It is nil if compression is off.
  private var governor: CompressionGovernor?
  /// The time spent waiting for the rate limit or for a request. The governor counts it as congestion.
  private var limitedTime: Duration = .zero
  private var jobs: [Job] = []

  /// Creates an encoder. With `savesMemory` it has one compression stream, low levels and a small window.
  /// That is for the further connections on one link, of which a transfer may have dozens.
  init(_ records: any RecordChannel, options: SendOptions, peerAcceptsZstd: Bool, savesMemory: Bool = false) {
    let usesZstd: Bool = peerAcceptsZstd && options.compression != .deflate
    self.records = records
    limit = options.limit
    let laneCount: Int = savesMemory ? 1 : ResourceLimits.compressionLanes
    let windowLog: Int = savesMemory ? Self.smallWindowLog : ResourceLimits.windowLog
    lanes = (0..<laneCount).map { _ in Compressor(usesZstd: usesZstd, windowLog: windowLog) }
    congestedAtStart = records.congestedTime
    guard options.compression != .off else { return }
    let allLevels: [Int] = usesZstd ? Self.zstdLevels : Self.deflateLevels
    governor = CompressionGovernor(
      levels: savesMemory ? Self.smallLevels : allLevels, mayStop: options.compression == .automatic)
  }

  /// The most content that the caller should pass to one call of `send`.
  var chunkBytes: Int { limit?.chunkBytes ?? ResourceLimits.chunkBytes }

  /// Counts `time` spent waiting for a request as time in which the link was congested. A receiver with
  /// several sources requests no more from a link than it can carry, so a slow link is idle instead of full.
  func noteHeldBack(for time: Duration) { limitedTime += time }

  /// Sends the content at `range` as one chunk. A chunk that is compressed goes out only with a later call or
  /// with `flush`. `fill` writes the bytes directly into the outgoing record, which saves a copy.
  func send(_ range: Range<Int64>, fill: (UnsafeMutableRawBufferPointer) throws -> Void) async throws {
    let record = Buffer(capacity: DataHeader.size + range.count)
    record.count = record.capacity
    let digest: UInt128? = try record.withStorage { storage in
      let content = UnsafeMutableRawBufferPointer(rebasing: storage[DataHeader.size...])
      try fill(content)
      return isAllZeros(.init(content)) ? nil : contentDigest(.init(content))
    }
    guard let digest else {
      try await sendZeros(range)
      return
    }
    let isWorthTrying: Bool = limit != nil || range.count >= EngineLimits.smallestCompressed
    guard isWorthTrying, let level = governor?.nextLevel() else {
      try await flush()
      try await send(
        record, DataHeader(encoding: .raw, length: range.count, offset: range.lowerBound, digest: digest))
      report(CompressionGovernor.Chunk(contentBytes: range.count, wireBytes: range.count))
      return
    }
    // The lane starts its next chunk before its previous chunk is sent, so that it works while the link is
    // full.
    let oldest: Job? = jobs.count == lanes.count ? jobs.removeFirst() : nil
    _ = await oldest?.output.value
    let lane: Int = if let previous = jobs.last { (previous.lane + 1) % lanes.count } else { 0 }
    let output = Task<Compressor.Output, Never> { [compressor = lanes[lane]] in
      await onBlockingThreads { compressor.compress(record, level: level) }
    }
    jobs.append(Job(range: range, digest: digest, level: level, lane: lane, output: output))
    if let oldest { try await send(oldest, overlap: lanes.count) }
  }

  /// Sends a message without a payload, which states that the content at `range` is all zeros.
  func sendZeros(_ range: Range<Int64>) async throws {
    try await flush()
    let record = Buffer(capacity: DataHeader.size)
    record.count = DataHeader.size
    try await send(
      record, DataHeader(encoding: .zeros, length: range.count, offset: range.lowerBound, digest: 0))
  }

  /// Sends the chunks that are still being compressed.
  func flush() async throws {
    let overlap: Int = jobs.count
    while !jobs.isEmpty { try await send(jobs.removeFirst(), overlap: overlap) }
  }

  /// Waits for a chunk's compression to finish, and sends the chunk. `overlap` is the number of chunks,
  /// including this chunk, that were compressed in parallel.
  private func send(_ job: Job, overlap: Int) async throws {
    let output: Compressor.Output = await job.output.value
    let wireBytes: Int = output.record.count - DataHeader.size
    try await send(
      output.record,
      DataHeader(
        encoding: output.encoding, lane: job.lane, length: job.range.count, offset: job.range.lowerBound,
        digest: job.digest))
    report(
      CompressionGovernor.Chunk(
        contentBytes: job.range.count, wireBytes: wireBytes, level: job.level,
        compressing: output.time / overlap,
        lackedHistory: output.encoding == .zstdStart))
  }

  private func send(_ record: Buffer, _ header: DataHeader) async throws {
    record.withStorage { $0.copyBytes(from: ResourceMessage.data(header).bytes) }
    if let limit {
      limitedTime += try await ContinuousClock().measure { try await limit.spend(record.count) }
    }
    try await records.write(record)
  }

  private func report(_ chunk: CompressionGovernor.Chunk) {
    governor?.record(
      chunk, now: .now - began, congested: records.congestedTime - congestedAtStart + limitedTime)
  }
}
