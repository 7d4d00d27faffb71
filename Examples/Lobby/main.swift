// A terminal in front of `Lobby`.

import Foundation
import Nearby
import NearbyResources

let usage: String = """
  usage: nearby-lobby NAME DOWNLOADS, then one command a line:
    invite PEER, accept PEER, decline PEER, say TEXT, send PEER PATH
  """

struct Mistake: LocalizedError { let errorDescription: String? }

func write(_ line: String) { FileHandle.standardOutput.write(Data("\(line)\n".utf8)) }

/// Those whose invitations the user has yet to answer.
var callers: Set<Peer> = []

@MainActor
func show(_ event: Lobby.Event) {
  switch event {
  case .peersChanged(let peers):
    write("nearby \(peers.nearby.map(\.peer)), connecting \(peers.connecting), connected \(peers.connected)")
  case .invited(let peer):
    callers.insert(peer)
    write("\(peer) invites you")
  // Quoting keeps a peer's control characters from the terminal.
  case .heard(let text, let peer): write("\(peer) says \(text.debugDescription)")
  case .progressed(let name, let progress):
    write("\(name): \(progress.bytes) of \(progress.total ?? 0) bytes")
  case .received(let url, let peer): write("\(peer) sent \(url)")
  case .failed(let error): write("error: \(error.localizedDescription)")
  }
}

@MainActor
func obey(_ line: String, in lobby: Lobby) async throws {
  let words: [String] = line.split(separator: " ", maxSplits: 2).map(String.init)
  func peer(among peers: some Sequence<Peer>) throws -> Peer {
    let matches: [Peer] = peers.filter { $0.name == words[1] }
    guard matches.count == 1 else {
      throw Mistake(errorDescription: "\(matches.count) peers are called \(words[1])")
    }
    return matches[0]
  }
  switch (words.first, words.count) {
  case ("invite", 2): lobby.invite(try peer(among: lobby.peers.nearby.map(\.peer)))
  case ("accept", 2), ("decline", 2):
    let caller: Peer = try peer(among: callers)
    callers.remove(caller)
    lobby.answer(caller, accepting: words[0] == "accept")
  case ("say", 2...): try await lobby.say(words.dropFirst().joined(separator: " "))
  case ("send", 3): try lobby.send(URL(filePath: words[2]), to: peer(among: lobby.peers.connected))
  default: throw Mistake(errorDescription: usage)
  }
}

do {
  let arguments: [String] = CommandLine.arguments
  guard arguments.count == 3 else { throw Mistake(errorDescription: usage) }
  let lobby = try Lobby(name: arguments[1], downloads: URL(filePath: arguments[2]), show: show)
  try await lobby.start()
  let lines = AsyncStream<String> { lines in
    Thread.detachNewThread {
      while let line = readLine() { lines.yield(line) }
      lines.finish()
    }
  }
  for await line in lines {
    do { try await obey(line, in: lobby) } catch { show(.failed(error)) }
  }
  await lobby.stop()
} catch {
  show(.failed(error))
  exit(1)
}
