import CNearbyLinux
import Glibc

/// A block of payload bytes with a fixed capacity. The transfer engine and the connections pass buffers
/// between files and sockets without copying. Large buffers take their storage from a shared pool.
///
/// Invariant behind `@unchecked Sendable`: the code that fills a buffer stops changing it before passing it
/// on.
package final class Buffer: @unchecked Sendable {
  /// The size in bytes of a pooled block, which holds one chunk of payload and its headers.
  package static let pooledCapacity: Int = (256 + 4) << 10
  /// The smallest capacity that uses a pooled block. Smaller buffers come from the heap, so that a short
  /// record never occupies a large block.
  private static let pooledMinimum: Int = 128 << 10
  /// The maximum number of free blocks that the pool keeps.
  private static let poolLimit: Int = 48
  /// The addresses of the free blocks.
  private static let pool = Locked<[UInt]>([])

  package let capacity: Int
  /// The number of bytes at the start of the buffer that are filled.
  package var count: Int = 0 { willSet { precondition(newValue >= 0 && newValue <= capacity) } }
  private let storage: UnsafeMutableRawPointer
  private let isPooled: Bool

  package init(capacity: Int) {
    self.capacity = capacity
    let fits: Bool = (Self.pooledMinimum...Self.pooledCapacity).contains(capacity)
    let block: UnsafeMutableRawPointer? = fits ? Self.takeBlock() : nil
    isPooled = block != nil
    storage = block ?? .allocate(byteCount: max(capacity, 1), alignment: 16)
  }

  package convenience init(copying bytes: some Collection<UInt8>) {
    self.init(capacity: bytes.count)
    withStorage { $0.copyBytes(from: bytes) }
    count = capacity
  }

  deinit {
    guard isPooled else {
      storage.deallocate()
      return
    }
    let address = UInt(bitPattern: storage)
    let kept: Bool = Self.pool.withLock { blocks in
      guard blocks.count < Self.poolLimit else { return false }
      blocks.append(address)
      return true
    }
    if !kept { munmap(storage, Self.pooledCapacity) }
  }

  /// Calls `body` with the filled bytes.
  package func withBytes<Result, Failure>(
    _ body: (UnsafeRawBufferPointer) throws(Failure) -> Result
  ) throws(Failure) -> Result {
    defer { withExtendedLifetime(self) {} }
    return try body(UnsafeRawBufferPointer(start: storage, count: count))
  }

  /// Calls `body` with all `capacity` bytes for writing. The caller must update `count` afterwards.
  package func withStorage<Result, Failure>(
    _ body: (UnsafeMutableRawBufferPointer) throws(Failure) -> Result
  ) throws(Failure) -> Result {
    defer { withExtendedLifetime(self) {} }
    return try body(UnsafeMutableRawBufferPointer(start: storage, count: capacity))
  }

  /// Returns the pool's free blocks and the heap's free pages to the system. Call it when the process becomes
  /// idle.
  package static func releaseIdleMemory() {
    let blocks: [UInt] = pool.withLock { blocks in
      defer { blocks = [] }
      return blocks
    }
    for address in blocks { munmap(UnsafeMutableRawPointer(bitPattern: address), pooledCapacity) }
    malloc_trim(0)
  }

  /// Returns a block from the pool or a newly mapped block. Returns nil if mapping fails.
  private static func takeBlock() -> UnsafeMutableRawPointer? {
    if let address = pool.withLock({ $0.popLast() }) { return UnsafeMutableRawPointer(bitPattern: address) }
    let block: UnsafeMutableRawPointer? = mmap(
      nil, pooledCapacity, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
    return block == MAP_FAILED ? nil : block
  }
}
