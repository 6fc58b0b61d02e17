mod detector;
mod histories;
mod rules;
mod world;
