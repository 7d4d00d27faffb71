import FoundationEssentials
import NearbyPlatform

/// A source that can be read once, handed to several readers at the pace of the slowest.
final class SharedStream: Sendable {
  struct Reader: AsyncSequence, AsyncIteratorProtocol, Sendable {
    fileprivate let stream: SharedStream
    fileprivate let number: Int

    /// Whether this reader would miss the beginning if it started over.
    var hasBegun: Bool { stream.state.value.begun.contains(number) }

    func makeAsyncIterator() -> Reader { self }
    func next() async throws -> Data? { try await stream.next(for: number) }

    /// Lets the others go on without this reader.
    func leave() {
      stream.state.update { state in
        state.readers.remove(number)
        state.owed.remove(number)
      }
    }
  }

  private struct State {
    var readers: Set<Int>
    var begun: Set<Int> = []
    var piece: Result<Data?, any Error> = .success(nil)
    /// The readers that have yet to take `piece`.
    var owed: Set<Int> = []
    var isReading: Bool = false
  }

  private enum Step {
    case take(Result<Data?, any Error>)
    case read
  }

  private let read: @Sendable () async throws -> Data?
  private let state: Watched<State>

  /// A cancelled `read` must consume nothing.
  init(readers: Int, read: @escaping @Sendable () async throws -> Data?) {
    self.read = read
    state = Watched(State(readers: Set(0..<readers)))
  }

  func reader(_ number: Int) -> Reader { Reader(stream: self, number: number) }

  private func next(for reader: Int) async throws -> Data? {
    while true {
      let step: Step = try await state.take { state in
        if state.owed.remove(reader) != nil {
          state.begun.insert(reader)
          return .take(state.piece)
        }
        guard state.owed.isEmpty, !state.isReading else { return nil }
        state.isReading = true
        return .read
      }
      if case .take(let piece) = step { return try piece.get() }
      let piece: Result<Data?, any Error>
      do {
        piece = .success(try await read())
      } catch is CancellationError {
        state.update { $0.isReading = false }
        throw CancellationError()
      } catch {
        piece = .failure(error)
      }
      state.update {
        $0.piece = piece
        $0.owed = $0.readers
        $0.isReading = false
      }
    }
  }
}
