"""The book: postings, holds, replay and evidence. It knows nothing of chains."""
